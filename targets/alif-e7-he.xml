<?xml version="1.0" encoding="UTF-8"?>
<!-- Timings: RTSS_HE_SRAM_MRAM in Alif's ensemble_vela.ini; bursts in flight are Arm's reference ones. The chip's
     13.5 MB of SRAM lie in several banks, so no limit is set here. -->
<target format="1" name="alif-e7-he" extends="ethos-u55-128">
  <description>Alif Ensemble E7, low-power core: Ethos-U55-128, constants in MRAM</description>
  <npu clock-mhz="160"/>
  <sram bytes-per-cycle="8" read-latency="13" write-latency="13" burst="8"/>
  <flash bytes-per-cycle="2.424" read-latency="24" write-latency="24" burst="16"/>
</target>
