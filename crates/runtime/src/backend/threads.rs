//! `local[N]`: one executor inside the driver's process. Records and closures are still encoded, so a job fails here
//! where it would fail on a cluster.

use firesteel_scheduler::ExecutorId;
use tokio::sync::mpsc;

use super::Order;
use crate::driver::Inbox;
use crate::executor::{self, Setup};
use crate::protocol::Hello;
use crate::transport::Link;

/// The backend for threads. It needs no address and no launcher, only the driver's inbox.
pub struct Threads(pub Inbox);

impl Threads {
    /// Runs until the orders end.
    pub async fn run(self, mut orders: mpsc::UnboundedReceiver<Order>) -> Result<(), String> {
        let (near, far) = Link::pair();
        tokio::spawn(self.0.serve_executor(far));
        let hello = Hello { executor: ExecutorId(1), name: "threads".into(), node: "localhost".into(), address: None };
        let obey = async {
            loop {
                match orders.recv().await {
                    Some(Order::Remove(_, _)) => {
                        return Err("the executor inside the driver's process stopped answering".into());
                    }
                    Some(Order::Confirm(reply)) => drop(reply.send(Ok(()))),
                    None => return Ok(()),
                }
            }
        };
        tokio::select! {
            ended = executor::serve(near, Setup::alone(hello)) => ended,
            ended = obey => ended,
        }
    }
}
