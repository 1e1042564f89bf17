"""PicoScenes, which records Intel AX200, AX210 and 5300 cards, Atheros cards and USRPs."""
