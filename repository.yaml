name: Stillroom
