<?xml version="1.0" encoding="UTF-8"?>
<!-- Everything is in SRAM, as in Vela's Sram_Only. Where the published runs kept their weights is not known. -->
<target format="1" name="ra8p1" extends="ethos-u55-256">
  <flash bytes-per-cycle="8" read-latency="32" write-latency="32" burst="32" max-reads="4" max-writes="4"/>
</target>
