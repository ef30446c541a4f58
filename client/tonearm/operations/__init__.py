"""Every operation of the SDK, written once as a coroutine. Each class builds on another."""
