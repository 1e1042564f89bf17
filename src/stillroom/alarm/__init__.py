"""The alarm as a pure state machine."""
