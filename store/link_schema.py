"""The tables and views that linking fills."""

from hindlog.store.schema import Table, View

LINK_TABLES: tuple[Table, ...] = ()
LINK_VIEWS: tuple[View, ...] = ()
