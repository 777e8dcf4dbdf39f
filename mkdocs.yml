site_name: compogen
site_description: Measure whether a learned representation generalises to combinations of factors that it never saw.
use_directory_urls: false  # so that site/index.html opens from the disk

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - tutorial.md
  - concepts.md
  - Guides:
      - guides/score-my-encoder.md
      - guides/score-a-pretrained-model.md
      - guides/score-my-slots.md
      - guides/score-my-messages.md
      - guides/score-speech.md
      - guides/train-my-method.md
      - guides/add-my-bottleneck.md
      - cluster.md
  - The benchmark:
      - benchmark.md
      - leaderboard.md
      - baselines.md
  - The paper:
      - protocol.md
      - results.md
      - differences.md
  - Reference:
      - scoring.md
      - data.md
      - factors.md
      - splits.md
      - objects.md
      - readouts.md
      - metrics.md
      - studies.md
      - models.md
      - training.md
      - report.md
      - storage.md
      - speed.md
      - python.md
      - development.md
