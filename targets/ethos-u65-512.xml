<?xml version="1.0" encoding="UTF-8"?>
<target format="1" name="ethos-u65-512" extends="ethos-u65-256">
  <description>Ethos-U65 with 512 MACs beside a Cortex-M55</description>
  <npu config="ethos-u65-512"/>
</target>
