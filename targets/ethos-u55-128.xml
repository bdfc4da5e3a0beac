<?xml version="1.0" encoding="UTF-8"?>
<!-- The memories are those of Vela's Ethos_U55_High_End_Embedded, in its Shared_Sram mode. -->
<target format="1" name="ethos-u55-128">
  <description>Ethos-U55 with 128 MACs beside a Cortex-M55</description>
  <cpu name="cortex-m55"/>
  <npu config="ethos-u55-128" clock-mhz="500" arena="sram"/>
  <sram bytes-per-cycle="8" read-latency="32" write-latency="32" burst="32" max-reads="4" max-writes="4"/>
  <flash bytes-per-cycle="1" read-latency="64" write-latency="0" burst="128" max-reads="2" max-writes="0"/>
</target>
