//! What a process holds, as Linux counts it.

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub resident_mib: usize,
    pub peak_resident_mib: usize,
    pub descriptors: usize,
    pub threads: usize,
}

impl Usage {
    pub fn now() -> Self {
        Self::of(std::process::id())
    }

    pub fn of(process: u32) -> Self {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let field = |name: &str| -> usize {
            let rest = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        Self {
            resident_mib: field("VmRSS:") >> 10,
            peak_resident_mib: field("VmHWM:") >> 10,
            descriptors: std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count(),
            threads: field("Threads:"),
        }
    }
}
