"""What a change is about, as against the routine that every change goes through."""

from collections.abc import Sequence
from itertools import islice

from hindlog.answers.story.text import cues
from hindlog.answers.story.text.words import Words

_MOST_NAMES = 30
_NAMING_STEMS = 2
_SUBJECT_PER_CHORE = 3


class Topic:
    """Tells words about the change from words about testing, committing or planning it.

    "Write a test for it and push" names two chores and nothing else, so it is routine. But in a
    change that is called "Send push notifications", "push" is the subject.
    """

    def __init__(self, names: Sequence[str]) -> None:
        """`names` are what the change is called, its title first."""
        title = Words(" ".join(names[:1]))
        self._chores = {word for word in cues.CHORE if Words(word).stems.isdisjoint(title.stems)}
        self._routine = self._chores | cues.ANY_WORK
        self.title = self.subject_of(title)
        """With the ask's words, once they are included."""
        self.stems = self.subject_of(Words(" ".join(names[:_MOST_NAMES])))

    def include(self, words: Words) -> None:
        """Commits are often named in English by those who talk to their agent in French."""
        self.title |= self.subject_of(words)
        self.stems |= self.title

    def subject_of(self, words: Words) -> frozenset[str]:
        """The stems that could not be said of just any change."""
        return frozenset(stem for word, stem in words.telling.items() if word not in self._routine)

    def chores_in(self, words: Words) -> set[str]:
        return self._chores & words.phrases

    def is_about_tests(self, words: Words) -> bool:
        return not self.chores_in(words).isdisjoint(cues.TESTING)

    def is_routine(self, words: Words) -> bool:
        chores = len(self.chores_in(words))
        return chores > 0 and len(self.subject_of(words)) <= _SUBJECT_PER_CHORE * chores

    def head(self, words: Words, count: int) -> list[str]:
        """The first words that tell anything. In an order, the first two are verb and object."""
        telling = (word for word in words.all if word in words.telling or word in self._chores)
        return list(islice(telling, count))

    def opens_with_chore(self, words: Words) -> bool:
        """As "OK, can you push?" and "Add a test for the empty cart" do."""
        first = next((word for word in self.head(words, 2) if word not in cues.ANY_WORK), None)
        return first in self._chores

    def shared_with(self, words: Words) -> int:
        return len(self.subject_of(words) & self.stems)

    def is_subject_of(self, words: Words) -> bool:
        """Stricter than `is_named_in`, as a long list of commits has a word for everything."""
        return len(self.subject_of(words) & self.title) >= _NAMING_STEMS

    def is_named_in(self, words: Words) -> bool:
        return self.shared_with(words) >= _NAMING_STEMS
