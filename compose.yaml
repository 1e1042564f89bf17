# Start with `docker compose up --detach`. docs/home/install.md explains the rest.
services:
  stillroom:
    build: .
    image: stillroom
    restart: unless-stopped
    stop_grace_period: 20s  # for the alert that says that an armed alarm was stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      TZ: ${TZ:-UTC}
    volumes:
      - data:/data
    ports:
      - 8750:8750  # the dashboard
      - 5005:5005/udp  # RuView boards
    # For a board on USB:
    # devices:
    #   - /dev/ttyUSB0

volumes:
  data:
