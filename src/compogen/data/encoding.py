from compogen.data.pixel_encoding import image_layout  # noqa: F401
