"""The β-TCVAE (Chen et al., 2018): the β-VAE's network, with its KL split in three and β on one part.

loss = reconstruction + α·I(x; z) + β·KL(q(z) ‖ Π q(z_d)) + γ·Σ KL(q(z_d) ‖ p(z_d)),    α = γ = 1
"""

import math

from torch import Tensor

from compogen.models.vae import BetaVAE

LOG_2PI = math.log(2 * math.pi)


def decompose_kl(z: Tensor, mean: Tensor, log_var: Tensor, n_train: int) -> dict[str, Tensor]:
    """The three terms, by minibatch-weighted sampling: q(z_i) ≈ Σ_j q(z_i|x_j) / (N·M), in a batch of M.

    With D latents, the weight 1/N adds ln N to the mutual information and (D − 1)·ln N to the total
    correlation, and takes D·ln N from the dimension-wise KL, which is therefore often negative. The
    constants cancel in the sum and change no gradient.
    """
    # log q(z_id | x_j), indexed by sample i, item j and dimension d
    log_q = -((z[:, None] - mean).square() * (-log_var).exp() + log_var + LOG_2PI) / 2
    log_nm = math.log(n_train * len(z))

    log_q_z_given_x = log_q.sum(dim=2).diagonal()
    log_q_z = log_q.sum(dim=2).logsumexp(dim=1) - log_nm
    log_q_marginals = (log_q.logsumexp(dim=1) - log_nm).sum(dim=1)
    log_p_z = -(z.square() + LOG_2PI).sum(dim=1) / 2
    return {
        "mutual_information": (log_q_z_given_x - log_q_z).mean(),
        "total_correlation": (log_q_z - log_q_marginals).mean(),
        "dimension_kl": (log_q_marginals - log_p_z).mean(),
    }


class BetaTCVAE(BetaVAE):
    """At β = 0 the other two terms remain, so this is not the 0-VAE."""

    capturable = True

    def penalty(self, z: Tensor, mean: Tensor, log_var: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        terms = decompose_kl(z, mean, log_var, self.n_train)
        loss = terms["mutual_information"] + self.beta * terms["total_correlation"] + terms["dimension_kl"]
        return loss, terms
