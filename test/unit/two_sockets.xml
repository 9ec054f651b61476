<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0xf" complete_cpuset="0xf" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0xf" allowed_nodeset="0x3">
    <object type="Package" os_index="0" cpuset="0x5" complete_cpuset="0x5" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x5" complete_cpuset="0x5" nodeset="0x1" complete_nodeset="0x1" local_memory="1073741824"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="5151:[01-11]">
        <object type="PCIDev" pci_busid="5151:01:00.0" pci_type="0302 [0000:0000] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="5151:11:00.0" pci_type="0207 [0000:0000] [0000:0000] 00">
          <object type="OSDev" name="mlx5_0" osdev_type="3"/>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="5151:[02-12]">
        <object type="PCIDev" pci_busid="5151:02:00.0" pci_type="0302 [0000:0000] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="5151:12:00.0" pci_type="0207 [0000:0000] [0000:0000] 00">
          <object type="OSDev" name="mlx5_1" osdev_type="3"/>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0xa" complete_cpuset="0xa" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" os_index="1" cpuset="0xa" complete_cpuset="0xa" nodeset="0x2" complete_nodeset="0x2" local_memory="1073741824"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="5151:[03-13]">
        <object type="PCIDev" pci_busid="5151:03:00.0" pci_type="0302 [0000:0000] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="5151:04:00.0" pci_type="0302 [0000:0000] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="5151:13:00.0" pci_type="0200 [0000:0000] [0000:0000] 00">
          <object type="OSDev" name="eth0" osdev_type="2"/>
        </object>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="5151:[14-14]">
        <object type="PCIDev" pci_busid="5151:14:00.0" pci_type="0207 [0000:0000] [0000:0000] 00">
          <object type="OSDev" name="mlx5_2" osdev_type="3"/>
        </object>
      </object>
    </object>
  </object>
</topology>
