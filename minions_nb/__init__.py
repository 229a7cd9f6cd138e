"""Which inference jobs can our idle Macs take on?

`__init__.pyi` lists the public names. They load on first use, so that a budget waits for neither
Numba nor matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
