package config

// Probe checks a service's application in each region. Exactly one map is set.
type Probe struct {
	HTTP map[RegionName]string  `json:"http,omitempty"`
	TCP  map[RegionName]Address `json:"tcp,omitempty"`
	// CAFile names a PEM file on each server, absolute or relative to its
	// directory, to trust for HTTPS in place of the system's roots.
	CAFile string `json:"ca_file,omitempty"`
}

func (d *decoder) probe(f field) Probe {
	o := f.object("http", "tcp", "ca_file")
	http, tcp := o.either("http", "tcp")
	caFile := o.optional("ca_file")
	if caFile.present() && tcp.present() && !http.present() {
		caFile.errorf("is set on a tcp probe; expected it only with http")
	}
	return Probe{HTTP: perRegion(d, http, field.url), TCP: perRegion(d, tcp, field.address), CAFile: caFile.file()}
}
