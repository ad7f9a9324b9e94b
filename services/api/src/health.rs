//! The answers of `grpc.health.v1`.

use proofmill_proto::{circuit_service_server, proof_service_server, verify_service_server};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::Api;

const SERVICES: [&str; 4] = [
    "",
    proof_service_server::SERVICE_NAME,
    verify_service_server::SERVICE_NAME,
    circuit_service_server::SERVICE_NAME,
];

pub(crate) async fn report(reporter: &HealthReporter, is_serving: bool) {
    let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    for name in SERVICES {
        reporter.set_service_status(name, status).await;
    }
}

impl Api {
    /// Reports whether the database takes writes, and returns once the API is draining.
    pub(crate) async fn report_health(&self, reporter: &HealthReporter) {
        let mut database_is_up = self.database_is_up.clone();
        while let Some(Ok(())) =
            self.shutdown.draining.run_until_cancelled(database_is_up.changed()).await
        {
            let is_up = *database_is_up.borrow_and_update();
            report(reporter, is_up).await;
        }
        report(reporter, false).await;
    }
}
