"""`story()` in SQL gives what `why` tells."""

import pytest
from kit.scenes import TAX

ASK = "Ajoute la TVA à l'achat; -- puis story('x') reste du texte?"


@pytest.fixture
def session(hindlog, shop, monkeypatch):
    shop.branch("tax")
    session = shop.session(ASK).write("tax.py", TAX)
    session.commit("Add tax")
    shop.squash("tax", "Add tax (#1)")
    hindlog("sync", "--offline")
    monkeypatch.chdir(shop.path)
    return session


def test_a_story_is_a_table_and_its_text_stays_text(hindlog, session):
    told = hindlog("why", 1, "--json").json()["story"]["asked"][0]["quotes"][0]
    [row] = hindlog.sql(
        """SELECT 'é FROM story(x)' AS kept, s.*, agent -- FROM story(y)
        FROM sessions JOIN STORY ( 1 ) s USING (session_id)"""
    )
    assert (row["kept"], row["text"], row["part"]) == ("é FROM story(x)", ASK, "asked")
    assert all(row[key] == told[key] for key in ("speaker", "text", "session_id", "turn", "ts"))
    both = f"FROM story('tax.py:2') UNION ALL FROM story('{session.id[:8]}', 1)"
    assert hindlog.rows(f"SELECT part, text FROM ({both}) ORDER BY 1") == [
        ("line", ASK),
        ("turn", ASK),
    ]
    assert hindlog.rows("SELECT text FROM story((SELECT max(number) FROM pr_links /* ) */))") == [
        (ASK,)
    ]
    assert not hindlog.rows("FROM story((SELECT session_id FROM sessions WHERE title = ')'), 1)")
    for query, cause in (
        ("FROM story('a', 'b')", "written out"),
        ("FROM sessions JOIN story(session_id) ON true", "written out"),
        (f"FROM story('{session.id}', 9)", "no turn 9"),
        ("FROM story('#404')", "404"),
    ):
        result = hindlog("sql", query, code=None)
        assert result.code and cause in result.err
