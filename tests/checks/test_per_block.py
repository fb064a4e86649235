from support import assistant, recorded, user

from ctxtrace.checks.per_block import tallies


def test_a_tally_grows_with_the_context_and_starts_again_after_a_trim():
    turns = [user("Where is my parcel?"), assistant("In Kyoto."), user("When will it come?")]
    trace = recorded(turns[:1], turns, turns[1:], agent="one")
    added = []

    def add(texts, block, step):
        texts.append(block.text)
        added.append(step.number)

    for step, texts in tallies(trace.steps, list, add):
        assert texts == [block.text for block in step.blocks]
    assert added == [1, 2, 2, 3, 3]
