import numpy as np
import pytest

from tests.recommend.material import analysis
from tonearm_server.gaussian.gaussians import TIMBRE_SIZE, Gaussians
from tonearm_server.gaussian.stored import check_analysis, to_message


def with_least_variance(variance):
    covariance = np.diag([*[1.0] * (TIMBRE_SIZE - 1), variance])
    return analysis(0, timbre=to_message(Gaussians(np.zeros(TIMBRE_SIZE), covariance)))


@pytest.mark.parametrize("variance", [0.9e-7, 0, -1])
def test_a_covariance_is_refused_only_when_it_is_nearly_singular(variance):
    check_analysis(with_least_variance(1.1e-7))
    with pytest.raises(ValueError, match="singular"):
        check_analysis(with_least_variance(variance))
