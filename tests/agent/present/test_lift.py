from agent.present import lift
from frozen.records.comparison import Lift


def test_a_lift_of_a_third_the_size_needs_nine_times_the_traffic():
    [line] = lift.traffic(Lift(estimate=0.15, low=0.05, high=0.25, requests=1000))
    assert "about 1,000 requests" in line and "9,000 if the lift is at the low end" in line


def test_a_lift_that_may_be_none_gets_no_traffic_for_its_low_end():
    [line] = lift.traffic(Lift(estimate=0.15, low=-0.05, high=0.35, requests=1000))
    assert "about 1,000 requests" in line and "low end" not in line
