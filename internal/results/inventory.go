package results

// Inventory identifies a host's parts and their software. What could not be read is empty.
type Inventory struct {
	GPUs []InventoryGPU `json:"gpus"`
	// HiddenGPUs are installed, but a device cgroup or a container kept them from the check.
	HiddenGPUs int            `json:"hidden_gpus,omitempty"`
	NICs       []InventoryNIC `json:"nics"`
	Driver     string         `json:"driver,omitempty"`
	Versions   Versions       `json:"versions"`
}

// InventoryGPU has only a bus id if NVML did not describe the GPU.
type InventoryGPU struct {
	BusID  string `json:"bus_id"`
	Name   string `json:"name,omitempty"`
	UUID   string `json:"uuid,omitempty"`
	Serial string `json:"serial,omitempty"`
	VBIOS  string `json:"vbios,omitempty"`
	// NVLinks counts those that are active or asleep.
	NVLinks *int `json:"nvlinks"`
}

// InventoryNIC is one network port, or a bond of several.
type InventoryNIC struct {
	Name     string   `json:"name"`
	BusID    string   `json:"bus_id,omitempty"`
	Link     string   `json:"link,omitempty"`
	Model    string   `json:"model,omitempty"`
	Firmware string   `json:"firmware,omitempty"`
	GUID     string   `json:"guid,omitempty"`
	Gigabits *float64 `json:"rate_gbit_s"`
	Down     bool     `json:"down,omitempty"`
	// LeftOut says why the port is not meant to carry the job's traffic, and is empty if it is.
	LeftOut string `json:"left_out,omitempty"`
}

// Expected is the least hardware that every host must have. 0 sets no minimum.
type Expected struct {
	GPUs int `json:"gpus,omitempty"`
	NICs int `json:"nics,omitempty"`
	// NVLinks is for each GPU, and NICGigabits for each NIC.
	NVLinks     int     `json:"nvlinks,omitempty"`
	NICGigabits float64 `json:"nic_gbit_s,omitempty"`
}
