import random
from bisect import bisect_left, bisect_right

from evsim.engine.kernel.ordered import Ordered


def test_it_answers_as_a_sorted_dict_does_while_it_grows_and_empties():
    draw, ordered, truth, keys = random.Random(1), Ordered(), {}, []
    for step in range(16_000):
        key = draw.randrange(5000) if step < 9000 or not keys else draw.choice(keys[:40])
        if draw.random() < (0.8 if step < 6000 else 0.2):
            ordered.put(key, step)
            if key not in truth:
                keys.insert(bisect_left(keys, key), key)
            truth[key] = step
        else:
            ordered.discard(key)
            if truth.pop(key, None) is not None:
                keys.remove(key)
        probe = draw.randrange(-1, 5001)
        following = [truth[k] for k in keys[bisect_right(keys, probe) :][:1]] or [None]
        assert ordered.after(probe) == following[0]
        assert ordered.after(None) == (truth[keys[0]] if keys else None)
        assert (ordered.size, ordered.count_before(probe)) == (len(keys), bisect_left(keys, probe))
        if step == 6000:
            assert len(keys) > 2000
    assert len(keys) < 100
