import html

import audiograph as ag


class Subtitles(ag.Sink):
    """One recording's events as WebVTT captions, for a video player."""

    endings = (".vtt",)

    def __init__(self, config, sources, target):
        if target.recordings > 1:
            raise ag.AudiographError("Subtitles are of one recording.")
        super().__init__(config, sources, target)
        self.events = []

    def write(self, recording, outputs):
        self.events += [event for events in outputs.values() for event in events[0]]

    def close(self):
        self.print("WEBVTT")
        for event in sorted(self.events, key=lambda event: event.onset):
            self.print(f"\n{stamp(event.onset)} --> {stamp(event.offset)}\n[{html.escape(ag.printable(event.label))}]")


def stamp(seconds):
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
