"""Model-agnostic searches for new particles with tree ensembles.

The public names are listed once, in `__init__.pyi`, where editors and type checkers find them too. Each name loads its
module on first use, so importing hepad does not wait for ROOT readers, compilers or plotting libraries.
"""

from importlib.metadata import version as _version

import lazy_loader as _lazy_loader

__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
__version__ = _version("hepad")
