"""Decoding a video's pictures in order, each with its number and true time, from any key frame."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain, dropwhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sonar_atr.core.errors import FileError
from sonar_atr.formats.images import MAX_PIXELS
from sonar_atr.formats.logs.framing import Note

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer
    from av.rational import AVRational

Packet = Any
"""An `av.Packet`, whose type takes a parameter in some versions of PyAV and none in others."""

UNREADABLE = "this video is cut short, damaged or in an unknown codec"
_USUAL_RATE_HZ = 25
_MAX_HELD_PACKETS = 256
_MAX_REORDER = 16
_SKIMMING_CODECS = "h264", "hevc", "mpeg4", "mjpeg"
"""Their decoders can read a packet's headers and skip its picture."""


class PacketIndex(NamedTuple):
    """A packet: its `serial` number in the file, its first byte, and its time in the file."""

    serial: int
    byte: int | None
    stamp: int | None
    is_key: bool


_NOWHERE = PacketIndex(-1, None, None, False)


class Position(NamedTuple):
    """A frame: its `number`, its time in `ticks` from the first frame, and its packet.

    `clock` is that time as the file counts it.
    """

    number: int
    ticks: int
    clock: int | None
    place: PacketIndex


@contextmanager
def opened_video(path: Path, container_format: str) -> Iterator["Video"]:
    """FFmpeg is told the format, so that it never follows a playlist, and may only read files."""
    import av

    try:
        with av.open(
            f"file:{path.absolute()}",
            format=container_format,
            container_options={"protocol_whitelist": "file"},
        ) as container:
            covers = av.stream.Disposition.attached_pic
            streams = [one for one in container.streams.video if not one.disposition & covers]
            if not streams or streams[0].codec_context is None:
                raise FileError(path, UNREADABLE)
            decoder = streams[0].codec_context
            decoder.options = {"max_pixels": str(MAX_PIXELS)}
            decoder.thread_count = 1  # With more, H.264 leaves stale memory where it meets damage.
            yield Video(container, streams[0])
    except av.FFmpegError as error:
        is_missing = isinstance(error, FileNotFoundError | PermissionError)
        raise FileError(path, error.strerror if is_missing else UNREADABLE) from error


class Video:
    """An open file's video stream. It can be read once."""

    def __init__(self, container: "InputContainer", stream: "VideoStream") -> None:
        self.container, self.stream = container, stream
        self.tick_s = _fraction(stream.time_base or 1)
        self.rate_hz = _fraction(stream.guessed_rate or stream.average_rate or _USUAL_RATE_HZ)
        self.step_ticks = max(round(1 / (self.rate_hz * self.tick_s)), 1)
        # An AVI file times its packets, which need not be in the order in which they are shown.
        self.times_packets = container.format.name == "avi" and stream.codec_context.has_b_frames

    def packets(self) -> Iterator[Packet]:
        """In file order, up to the end or to damage that cannot be passed."""
        import av

        with suppress(av.FFmpegError, IndexError):  # The latter, for a stream that starts midway.
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)

    def has_sound_headers(self, packet: Packet) -> bool:
        """False if a packet shows damage undecoded. The video gives no pictures after this."""
        import av

        decoder = self.stream.codec_context
        if decoder.name not in _SKIMMING_CODECS:
            return True
        decoder.skip_frame = "ALL"
        try:
            decoder.decode(packet)
        except av.FFmpegError:
            return False
        return True

    def packets_from(self, key: PacketIndex, earlier_stamp: int) -> Iterator[Packet] | None:
        """From `key` on, by seeking to a time before it. None if the file will not seek there."""
        import av

        try:
            self.container.seek(earlier_stamp, stream=self.stream)
        except av.FFmpegError:
            return None
        packets = self.packets()
        for packet in packets:
            if (packet.pos, packet.pts) == (key.byte, key.stamp):
                return chain([packet], packets)
            if (packet.pos or 0) > (key.byte or 0):
                break
        return None

    def decoded(
        self,
        packets: Iterator[Packet],
        note: Note,
        keys: Mapping[int, Position],
        start: Position | None = None,
    ) -> Iterator[tuple["VideoFrame", Position]]:
        """The pictures of `packets`, which begin at the key frame `start`, or with the file.

        They are counted and timed from the last of `keys` (by their packets' serials), so that
        every way of reaching a picture gives the same answer.
        """
        position = Position(-1, -self.step_ticks, None, _NOWHERE)
        pictures = self._pictures(packets, start.place.serial if start else 0, note)
        if start:  # Pictures shown before a key frame may lean on those that were skipped.
            pictures = dropwhile(lambda pair: pair[1].serial not in keys, pictures)
        for picture, place in pictures:
            stamp = picture.dts if self.times_packets else place.stamp
            position = keys.get(place.serial) or self._after(position, stamp, place)
            yield picture, position

    def _after(self, last: Position, stamp: int | None, place: PacketIndex) -> Position:
        """The usual step stands in where a stamp is missing or does not move on."""
        step = self.step_ticks
        if last.clock is not None:
            # Damage can hold a picture back in the decoder until long after its time.
            is_held_back = place.serial < last.place.serial
            if stamp is not None and stamp > last.clock:
                step = stamp - last.clock
            # A long way back, the clock has started again, as where two recordings were joined.
            elif stamp is None or is_held_back or stamp > last.clock - _MAX_REORDER * step:
                stamp = last.clock + step
        return Position(last.number + 1, last.ticks + step, stamp, place)

    def _pictures(
        self, packets: Iterator[Packet], first: int, note: Note
    ) -> Iterator[tuple["VideoFrame", PacketIndex]]:
        """In the order in which they are shown, each with the packet that held it."""
        import av

        held: dict[int | None, PacketIndex] = {}
        for count, packet in enumerate(chain(packets, [None]), first):
            if packet is not None:
                held[count] = place_of(packet, count)
                held.pop(count - _MAX_HELD_PACKETS, None)
                packet.pts = count  # The decoder hands this on to the packet's picture.
            try:
                pictures = self.stream.codec_context.decode(packet)
            except av.FFmpegError:
                note("skipped damaged frames")
                continue
            for picture in pictures:
                if picture.is_corrupt:
                    note("some frames are damaged")
                yield picture, held.pop(picture.pts, _NOWHERE)


def place_of(packet: Packet, count: int) -> PacketIndex:
    return PacketIndex(count, packet.pos, packet.pts, packet.is_keyframe)


def _fraction(ratio: "AVRational | int") -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)
