from ._incremental import IncrementalSVC as IncrementalSVC
from ._one_class import OneClassSVM as OneClassSVM
from ._rank import RankSVM as RankSVM
from ._svc import SVC as SVC
from ._svr import SVR as SVR

def __getattr__(name: str) -> object: ...
