<?xml version="1.0" encoding="UTF-8"?>
<target format="1" name="ve2-xc2ve3558" extends="ve2">
  <description>AMD Versal AI Edge Gen 2, part XC2VE3558 (planning only: no board binary)</description>
</target>
