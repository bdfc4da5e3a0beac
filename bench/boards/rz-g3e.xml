<?xml version="1.0" encoding="UTF-8"?>
<!-- The clock and bandwidths are Renesas's nominal ones; the latencies are those of Arm's reference DRAM. -->
<target format="1" name="rz-g3e">
  <npu config="ethos-u55-256" clock-mhz="1000" arena="dram"/>
  <sram size="244K" bytes-per-cycle="8" read-latency="32" write-latency="32" burst="32" max-reads="16" max-writes="16"/>
  <dram bytes-per-cycle="8" read-latency="500" write-latency="250" burst="128" max-reads="24" max-writes="12"/>
</target>
