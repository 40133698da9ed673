#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Pass a frame from a child to its parent, through libkpool and ctypes."""
import os
from ctypes import (CDLL, POINTER, Structure, byref, c_char_p, c_int, c_size_t,
                    c_uint64, c_void_p, get_errno, memmove, string_at)

PIXELS = bytes(range(256)) * 4096
TIMEOUT_MS = 60_000


class Message(Structure):
    """struct kpool_message. Its ref is offset, ticket and size."""
    _fields_ = [("data", c_void_p), ("length", c_size_t), ("ref", c_uint64 * 3),
                ("missed", c_uint64), ("id", c_uint64)]


lib = CDLL("libkpool.so.0", use_errno=True)
lib.kpool_version.restype = lib.kpool_strerror.restype = c_char_p
lib.kpool_alloc.restype = lib.kpool_pointer.restype = c_void_p
lib.kpool_alloc.argtypes = [c_void_p, c_size_t]
lib.kpool_pointer.argtypes = [c_void_p, c_uint64]
lib.kpool_channel_send.argtypes = [c_void_p, c_void_p, c_size_t, c_int]
lib.kpool_channel_receive.argtypes = [c_void_p, POINTER(Message), c_int]


def check(result: int) -> None:
    if result < 0:
        raise OSError(-result, lib.kpool_strerror(result).decode())


def produce(pool: c_void_p) -> None:
    sender = c_void_p()
    check(lib.kpool_channel_open(byref(sender), pool, b"video", None))
    cell = lib.kpool_alloc(pool, len(PIXELS))
    if not cell:
        check(-get_errno())
    memmove(cell, PIXELS, len(PIXELS))
    check(lib.kpool_channel_send(sender, cell, len(PIXELS), TIMEOUT_MS))


def consume(pool: c_void_p, subscriber: c_void_p) -> None:
    frame = Message()
    check(lib.kpool_channel_receive(subscriber, byref(frame), TIMEOUT_MS))
    # An offset means the same in every process.
    pixels = string_at(lib.kpool_pointer(pool, frame.ref[0]), frame.length)
    check(lib.kpool_channel_release(subscriber, byref(frame)))
    state = "intact" if pixels == PIXELS else "corrupt"
    print(f"libkpool {lib.kpool_version().decode()}: {len(pixels)} bytes, {state}")


def main() -> None:
    pool, subscriber = c_void_p(), c_void_p()
    check(lib.kpool_open(byref(pool), None, None))
    check(lib.kpool_channel_subscribe(byref(subscriber), pool, b"video", None))
    if os.fork() == 0:
        produce(pool)
        return
    os.wait()  # The frame outlives its sender.
    consume(pool, subscriber)
    lib.kpool_channel_close(subscriber)
    lib.kpool_close(pool)


if __name__ == "__main__":
    main()
