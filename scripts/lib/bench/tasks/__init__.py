"""Everyday tasks for a real model, judged by outcome."""
