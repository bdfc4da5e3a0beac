<?xml version="1.0" encoding="UTF-8"?>
<!-- The user SRAM is as Zephyr's ek_ra8p1 board states it, and the clock as in Renesas's MLPerf Tiny v1.4 results.
     The MRAM's speed is not known, so all timings are Arm's reference ones. -->
<target format="1" name="ra8p1" extends="ethos-u55-256">
  <description>Renesas RA8P1: Ethos-U55-256 beside a Cortex-M85; memory timings assumed</description>
  <cpu name="cortex-m85"/>
  <sram size="1664K"/>
</target>
