package commlib

import "strings"

// AnInterface stands for the name of a network interface in NetworkSettings.
const AnInterface = "<interface>"

// NetworkSettings are how a user steers the TCP connections of a library or a launcher. Each is
// empty if unknown.
type NetworkSettings struct {
	// Interface has it use just one, and Exclude leave one out.
	Interface, Exclude string
	// Ports has it listen within a range, which is an example.
	Ports string
}

// SettingsOfDaemon returns those of the launcher that has a daemon of that name.
func SettingsOfDaemon(name string) NetworkSettings {
	switch {
	case name == "orted", strings.HasPrefix(name, "orterun"):
		return NetworkSettings{Interface: "--mca oob_tcp_if_include <interface>", Ports: "--mca oob_tcp_dynamic_ipv4_ports 50000-50999"}
	case strings.HasPrefix(name, "prte"):
		return NetworkSettings{Interface: "--prtemca prte_if_include <interface>", Ports: "--prtemca oob_tcp_dynamic_ipv4_ports 50000-50999"}
	case strings.HasPrefix(name, "hydra_bstrap"):
		return NetworkSettings{Interface: "I_MPI_HYDRA_IFACE=<interface>", Ports: "I_MPI_PORT_RANGE=50000:50999"}
	case strings.HasPrefix(name, "hydra"):
		return NetworkSettings{Interface: "-iface <interface>", Ports: "MPIEXEC_PORT_RANGE=50000:50999"}
	}
	return NetworkSettings{}
}

// SettingsOfRanks returns those of a product, named as in snapshot.Job.MPI, on an engine that may be unknown.
// loaded tells whether the ranks have a library whose file name starts so.
func SettingsOfRanks(product, engine string, loaded func(prefix string) bool) NetworkSettings {
	ucx := NetworkSettings{Interface: "UCX_NET_DEVICES=<interface>", Ports: "UCX_TCP_PORT_RANGE=50000-50999"}
	fabric := NetworkSettings{Interface: "FI_TCP_IFACE=<interface> (FI_SOCKETS_IFACE for the provider sockets)", Ports: "FI_TCP_PORT_LOW_RANGE=50000 FI_TCP_PORT_HIGH_RANGE=50999"}
	switch isOpenMPI := strings.HasPrefix(product, "Open MPI"); {
	case engine == "gloo", engine == "" && loaded("libtorch_cpu") && !isOpenMPI:
		return NetworkSettings{Interface: "GLOO_SOCKET_IFNAME=<interface>"}
	case engine == "ucx":
		return ucx
	case engine == "cm":
		return fabric
	case isOpenMPI:
		return NetworkSettings{"--mca btl_tcp_if_include <interface>", "--mca btl_tcp_if_exclude lo,<interface>", "--mca btl_tcp_port_min_v4 50000 --mca btl_tcp_port_range_v4 1000"}
	case loaded("libucp") && loaded("libfabric"):
		return NetworkSettings{Interface: ucx.Interface + " on UCX, or on libfabric " + fabric.Interface, Ports: ucx.Ports + " on UCX, or on libfabric " + fabric.Ports}
	case loaded("libucp"):
		return ucx
	case loaded("libfabric"):
		return fabric
	}
	return NetworkSettings{}
}

// HasOnlyTCP reports whether an engine uses TCP by design, even within a node.
func HasOnlyTCP(engine string) bool { return engine == "gloo" }

// TransportSettings names those that choose the transports of an engine.
func TransportSettings(engine string) string {
	switch engine {
	case "ob1":
		return "--mca btl and --mca pml, or OMPI_MCA_btl and OMPI_MCA_pml"
	case "ucx":
		return "UCX_TLS and UCX_NET_DEVICES"
	case "cm":
		return "FI_PROVIDER and --mca pml"
	}
	return "UCX_TLS, FI_PROVIDER and MPIR_CVAR_NOLOCAL"
}
