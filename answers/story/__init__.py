"""The story of a change: what was asked, decided, corrected, dropped and found, in quotations.

`teller` directs these steps:

1. `scope` says which turns went into the change, and `reading` reads their sessions.
2. `exchanges` cuts a session at each time that the user spoke. One message is a `Speech`, and
   `text.passages` cuts that into passages of a sentence or a few.
3. `thread` picks the exchanges of this story. A picked one is a `Beat`.
4. `moves` says what the user did in each beat, such as ask, choose or correct. That makes it a `Move`.
   A chore is known by its calls (`chores`), or by words that leave the change's `text.topic` aside.
5. `candidates` lists the passages that could be quoted, and `weighing` rates them.
6. `selection` takes the best that fit, and groups them into the `Point`s of a `Story` (`model`).
"""
