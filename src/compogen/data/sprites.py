from compogen.data.catalogue import RENDERED
from compogen.data.pixels import Images


def rendered_images(name: str) -> Images | None:
    return RENDERED[name].open(name).image_source
