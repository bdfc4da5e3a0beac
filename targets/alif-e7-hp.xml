<?xml version="1.0" encoding="UTF-8"?>
<!-- Timings: RTSS_HP_SRAM_MRAM in Alif's ensemble_vela.ini; bursts in flight are Arm's reference ones. The chip's
     13.5 MB of SRAM lie in several banks, so no limit is set here. -->
<target format="1" name="alif-e7-hp" extends="ethos-u55-256">
  <description>Alif Ensemble E7, fast core: Ethos-U55-256, constants in MRAM</description>
  <npu clock-mhz="400"/>
  <sram bytes-per-cycle="6.096" read-latency="29" write-latency="29" burst="8"/>
  <flash bytes-per-cycle="0.968" read-latency="60" write-latency="60" burst="16"/>
</target>
