<?xml version="1.0" encoding="UTF-8"?>
<!-- The clock and the flash's bandwidth are those of Himax's himax_vela.ini. A board's linker script leaves about
     1.9 of the 2 MiB of SRAM. Latencies are Arm's reference ones. -->
<target format="1" name="himax-we2" extends="ethos-u55-64">
  <description>Himax WE2 (HX6538): Ethos-U55-64, constants in slow flash</description>
  <npu clock-mhz="400"/>
  <sram size="1920K"/>
  <flash bytes-per-cycle="0.125"/>
</target>
