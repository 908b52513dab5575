from .lr_rr import LowRankRegressionProblem as LowRankRegressionProblem
from .lrs_rr import LRSRegressionProblem as LRSRegressionProblem
from .rpca import RobustPCAProblem as RobustPCAProblem
