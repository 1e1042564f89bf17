"""From captures to the evenly clocked frames that recognisers see."""
