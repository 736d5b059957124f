import pytest

from hindlog.answers.why.explain import why
from hindlog.store.archive import Archive


@pytest.fixture
def told(hindlog, shop):
    """Commits, syncs, and gives each part of a story as lines of `speaker: text`."""

    def tell(subject="Add sales tax", target="HEAD"):
        if subject:
            shop.commit(subject)
        hindlog("sync", "--offline")
        story = why(Archive(hindlog.archive), target, str(shop.path)).story
        return {
            part.value: [
                line
                for point in points
                for line in [*(f"{q.speaker}: {q.text}" for q in point.quotes), point.note]
                if line
            ]
            for part, points in story.parts()
        }

    return tell
