# The Home Assistant app. The Supervisor builds an app from the folder of this file alone, so it
# stands beside the source and the Dockerfile.
name: Stillroom
version: "0.2.0"
slug: stillroom
description: An intrusion alarm from ordinary Wi-Fi radios
arch: [aarch64, amd64]
homeassistant: "2026.2.0"  # Earlier ones hold back the dashboard's live stream.
startup: services  # The alarm does not wait for Home Assistant.
timeout: 20

ingress: true
ingress_port: 8750
ingress_stream: true  # A backup that is uploaded may be large.
panel_icon: mdi:shield-home
panel_title: Stillroom
services: ["mqtt:want"]
environment:
  STILLROOM_SUPERVISOR_URL: http://supervisor
  STILLROOM_SUPERVISOR_ADDRESS: 172.30.32.2

uart: true
ports:
  5005/udp: 5005
  5001/udp: null
  5500/tcp: null
  8750/tcp: null
ports_description:
  5005/udp: RuView boards
  5001/udp: ESPectre 2 boards
  5500/tcp: A Raspberry Pi with Nexmon
  8750/tcp: The dashboard and API without Home Assistant, with the token

# The alarm runs on. `resume_from_backup` in service/supervisor.py explains the two files.
backup_pre: >-
  sh -c 'touch /data/hot-backup.live
  && stillroom backup /data/stillroom.toml --output /data/hot-backup.zip'
backup_post: rm -f /data/hot-backup.zip /data/hot-backup.live
backup_exclude: [hot-backup.live, reserve, ".stillroom-*.part"]
