<?xml version="1.0" encoding="UTF-8"?>
<target format="1" name="my-board">
  <description>A board of my own</description>
  <cpu name="aarch64-dotprod"/>
  <npu config="ethos-u65-256" clock-mhz="1000" arena="dram"/>
  <sram size="393216" bytes-per-cycle="16" read-latency="32" write-latency="32" burst="32" max-reads="16" max-writes="16"/>
  <dram bytes-per-cycle="3.75" read-latency="500" write-latency="250" burst="128" max-reads="24" max-writes="12"/>
</target>
