//! Which IP addresses are on the public internet.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

/// Special-purpose and multicast ranges. IPv6 outside 2000::/3 is not public either.
static RESERVED: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
        192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 \
        203.0.113.0/24 224.0.0.0/3 168.63.129.16/32 \
        ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 3fff::/20";
    ranges.split_whitespace().map(|range| range.parse().expect("a valid range")).collect()
});

/// `also_public` are ranges that the operator has declared public on this network.
pub(crate) fn is_public(address: IpAddr, also_public: &[IpNet]) -> bool {
    let address = embedded_ipv4(address).map_or(address, IpAddr::V4);
    let within = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
    within(also_public) || !within(&RESERVED)
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address leads to.
fn embedded_ipv4(address: IpAddr) -> Option<Ipv4Addr> {
    let IpAddr::V6(address) = address else { return None };
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn reserved_addresses_are_not_public_in_any_wrapping() {
        let reserved = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.169.254 172.31.255.255 \
            192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 168.63.129.16 :: ::1 fe80::1 fd00::1 \
            ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1:: 2001::1 2001:db8::1";
        for address in reserved.split_whitespace() {
            assert!(!is_public(address.parse().unwrap(), &[]), "{address}");
        }
        for address in
            ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
        {
            assert!(is_public(address.parse().unwrap(), &[]), "{address}");
        }
    }

    #[test]
    fn a_declared_range_is_public_and_no_other() {
        let declared = ["198.18.0.0/15".parse().unwrap()];
        assert!(is_public("198.19.0.7".parse().unwrap(), &declared));
        assert!(!is_public("10.0.0.1".parse().unwrap(), &declared));
    }
}
