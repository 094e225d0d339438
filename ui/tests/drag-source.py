"""Stands in for a file manager: a small window from which the given path can be dragged."""

import pathlib
import sys

import gi

gi.require_versions({"Gdk": "3.0", "Gtk": "3.0"})
from gi.repository import Gdk, Gtk  # noqa: E402

URI: str = pathlib.Path(sys.argv[1]).as_uri()

handle = Gtk.Button(label="Drag me")
handle.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
handle.drag_source_add_uri_targets()
handle.connect("drag-data-get", lambda _handle, _drag, data, *_: data.set_uris([URI]))
# A popup stays above the other window without a window manager.
window = Gtk.Window(type=Gtk.WindowType.POPUP, default_width=100, default_height=100)
window.add(handle)
window.connect("map-event", lambda *_: print("shown", flush=True))
window.show_all()
Gtk.main()
