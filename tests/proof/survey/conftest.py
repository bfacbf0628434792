from tests.support.inference import inferred, installed

__all__ = ["inferred", "installed"]
