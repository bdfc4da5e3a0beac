<?xml version="1.0" encoding="UTF-8"?>
<!-- The memories are those of Vela's Ethos_U65_High_End, in its Dedicated_Sram mode. -->
<target format="1" name="ethos-u65-256">
  <description>Ethos-U65 with 256 MACs beside a Cortex-M55</description>
  <cpu name="cortex-m55"/>
  <npu config="ethos-u65-256" clock-mhz="1000" arena="dram"/>
  <sram size="384K" bytes-per-cycle="16" read-latency="32" write-latency="32" burst="32" max-reads="16" max-writes="16"/>
  <dram bytes-per-cycle="3.75" read-latency="500" write-latency="250" burst="128" max-reads="24" max-writes="12"/>
</target>
