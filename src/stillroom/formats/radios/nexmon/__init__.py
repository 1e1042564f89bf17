"""Nexmon CSI, from Broadcom chips such as the Raspberry Pi's."""
