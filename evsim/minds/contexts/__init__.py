"""Behaviour that contexts offer, after COBAI (Beuret, Foucherot, Gentil and Savelli, 2023).

An actor is asked like any agent. Just before (`decisions`), it combines its contexts' rules
(`combining`) and shares out its resources (`plan`). Each resource that it gave a behaviour is asked
next, and starts it through an ordinary row (`rows`). `membership` has who is under which context.
"""
