import pytest

from learngate.worker.clock import SteadyClock


class Machine:
    wall, elapsed = 1_700_000_000.0, 50.0

    def run(self, seconds):
        self.wall += seconds
        self.elapsed += seconds


@pytest.mark.parametrize("jump", [-30 * 86400, 30 * 86400])
def test_a_jump_of_the_wall_clock_moves_it_by_a_hundredth_of_the_time_that_passed(jump):
    machine = Machine()
    clock = SteadyClock(lambda: machine.wall, lambda: machine.elapsed)
    start = clock()
    machine.wall += jump
    machine.run(100)
    assert clock() - start == (101_000 if jump > 0 else 99_000)


def test_it_rejoins_a_wall_clock_that_was_corrected():
    machine = Machine()
    clock = SteadyClock(lambda: machine.wall, lambda: machine.elapsed)
    machine.wall += 2
    machine.run(300)
    assert clock() == machine.wall * 1000
