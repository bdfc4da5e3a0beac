<?xml version="1.0" encoding="UTF-8"?>
<!-- The clock, the SRAM's size and the nominal bandwidths are those of Renesas's RZG3E_vela.ini and device tree patch.
     The latencies are those of Arm's reference DRAM. -->
<target format="1" name="rz-g3e">
  <description>Renesas RZ/G3E: Ethos-U55-256 beside Cortex-A55, arena in DRAM</description>
  <cpu name="cortex-a55"/>
  <npu config="ethos-u55-256" clock-mhz="1000" arena="dram" max-activation-products="4194304"/>
  <sram size="244K" bytes-per-cycle="8" read-latency="32" write-latency="32" burst="32" max-reads="16" max-writes="16"/>
  <dram bytes-per-cycle="8" read-latency="500" write-latency="250" burst="128" max-reads="24" max-writes="12"/>
</target>
