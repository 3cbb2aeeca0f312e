//! A timeline in the Trace Event format, which Perfetto opens.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::{Report, Span, Timeline};
use crate::atomic_file::write_atomically;
use crate::error::Result;

/// Each worker shows as a process of its own, after the master.
const MASTER: u32 = 1;
const FIRST_WORKER: u32 = 2;

impl Timeline {
    pub fn write_trace(&self, path: &Path, report: &Report) -> Result<()> {
        write_atomically(path, |out| {
            writeln!(out, "{{\"displayTimeUnit\": \"ms\", \"traceEvents\": [")?;
            for (index, event) in self.events(report).enumerate() {
                out.write_all(if index == 0 { b"" } else { b",\n" })?;
                serde_json::to_writer(&mut *out, &event).map_err(io::Error::from)?;
            }
            writeln!(out, "\n]}}")
        })
    }

    fn events(&self, report: &Report) -> impl Iterator<Item = Value> {
        let workers = report.workers.iter().zip(FIRST_WORKER..).flat_map(|(worker, pid)| {
            let process = format!("rank {} on {}: {}", worker.rank, worker.host, worker.device);
            [label(pid, "process_name", &process), label(pid, "thread_name", "device")]
        });
        let phases = self
            .phases
            .iter()
            .flat_map(|(name, span)| overlapping(MASTER, name, name.clone(), span, json!({})));
        let writes = self.writes.iter().flat_map(|write| {
            let id = format!("save {:?}", (write.frame, write.span.start));
            overlapping(MASTER, "save", id, &write.span, json!({"frame": write.frame}))
        });
        let mut device_free_at = vec![0.0_f64; report.workers.len()];
        let leases = self.leases.iter().enumerate().flat_map(move |(index, lease)| {
            let pid = FIRST_WORKER + lease.worker;
            // Workers' clocks are not ours, so the device's time is shown as ending on arrival.
            let free_at = &mut device_free_at[lease.worker as usize];
            let busy = (lease.lent.end - lease.device_seconds).max(*free_at)..lease.lent.end;
            *free_at = busy.end;
            let frame = lease.tasks.first().map_or(0, |task| task.frame);
            let details = json!({
                "tasks": lease.tasks.len(),
                "samples": lease.sample_count(),
                "device_seconds": lease.device_seconds,
                "result_bytes": lease.result_bytes,
            });
            let lent =
                overlapping(pid, "lease held", format!("lease {index}"), &lease.lent, json!({}));
            lent.into_iter().chain([slice(pid, &format!("frame {frame}"), &busy, details)])
        });
        let faults = report.faults.iter().map(|fault| {
            json!({
                "ph": "i", "s": "p", "name": fault.kind, "pid": FIRST_WORKER + fault.worker,
                "ts": microseconds(fault.at_seconds),
                "args": {"message": fault.message, "action": fault.action},
            })
        });
        let master = std::iter::once(label(MASTER, "process_name", "master"));
        master.chain(workers).chain(phases).chain(writes).chain(leases).chain(faults)
    }
}

fn microseconds(seconds: f64) -> u64 {
    (seconds * 1e6) as u64
}

fn label(pid: u32, kind: &str, name: &str) -> Value {
    json!({"ph": "M", "name": kind, "pid": pid, "tid": pid, "args": {"name": name}})
}

fn slice(pid: u32, name: &str, span: &Span, args: Value) -> Value {
    let (start, end) = (microseconds(span.start), microseconds(span.end));
    let duration = end.saturating_sub(start);
    json!({"ph": "X", "name": name, "pid": pid, "tid": pid, "ts": start, "dur": duration, "args": args})
}

/// Slices of one thread must nest, so spans that may overlap are asynchronous events.
fn overlapping(pid: u32, name: &str, id: String, span: &Span, args: Value) -> [Value; 2] {
    [("b", span.start), ("e", span.end)].map(|(phase, at)| {
        json!({
            "ph": phase, "cat": name, "name": name, "id2": {"local": id},
            "pid": pid, "tid": pid, "ts": microseconds(at), "args": args,
        })
    })
}
