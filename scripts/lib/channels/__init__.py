"""Strict fakes of the chat services, and the contract that every channel must keep."""
