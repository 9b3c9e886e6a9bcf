//! The calls of the protocol. Whatever may take long is done on a thread of its own.

use std::sync::Arc;

use firesteel_sql::{Cancellation, with_room};
use firesteel_types::{error, refuse};
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status, Streaming};
use uuid::Uuid;

use crate::failure::{Failure, Result, caught, required};
use crate::launcher::Directions;
use crate::lower::Lowering;
use crate::operation::Operation;
use crate::operations::{Admission, MAX_RUNNING, MAX_RUNNING_IN_SESSION};
use crate::proto::execute_plan_request::request_option::RequestOption;
use crate::proto::interrupt_request::{Interrupt, InterruptType};
use crate::proto::release_execute_request::Release;
use crate::proto::spark_connect_service_server::SparkConnectService;
use crate::proto::{self, fetch_error_details_response as details, plan::OpType};
use crate::sessions::{ClientSession, SessionKey, Sessions};
use crate::{Tenancy, analyze, artifacts, config, execute};

type Reply<T> = Result<Response<T>, Status>;
type Responses = BoxStream<'static, Result<proto::ExecutePlanResponse, Status>>;

pub struct Service {
    sessions: Arc<Sessions>,
    threads: Arc<Semaphore>,
}

/// The key of the session that a request is for. Every kind of request has these fields.
macro_rules! key_of {
    ($request:expr) => {
        SessionKey {
            user: $request.user_context.as_ref().map(|user| user.user_id.clone()).unwrap_or_default(),
            id: $request.session_id.clone(),
        }
    };
}

macro_rules! session_of {
    ($service:expr, $request:expr) => {
        $service.sessions.get(key_of!($request), $request.client_observed_server_side_session_id.as_deref())
    };
}

/// Cancels when it is dropped, as a call's future is when its client goes away.
struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Service {
    pub fn new(sessions: Arc<Sessions>) -> Self {
        Self { sessions, threads: Arc::new(Semaphore::new(MAX_RUNNING)) }
    }

    fn start(&self, session: &Arc<ClientSession>, request: proto::ExecutePlanRequest) -> Result<Arc<Operation>> {
        let directions = Directions::of(request.user_context.as_ref(), session)?;
        let plan = required(request.plan.and_then(|plan| plan.op_type), "plan")?;
        let operation_id = request.operation_id.unwrap_or_else(|| Uuid::new_v4().to_string());
        if Uuid::try_parse(&operation_id).is_err() {
            return Err(Failure::of_handle("INVALID_HANDLE.FORMAT", "an operation's id must be a UUID"));
        }
        let is_reattachable = request.request_options.iter().any(
            |option| matches!(&option.request_option, Some(RequestOption::ReattachOptions(it)) if it.reattachable),
        );
        let blank = proto::ExecutePlanResponse {
            session_id: session.id.clone(),
            server_side_session_id: session.server_side_id.clone(),
            operation_id,
            ..Default::default()
        };
        if session.tenancy != Tenancy::Program && session.operations.running() >= MAX_RUNNING_IN_SESSION {
            refuse!(LimitExceeded, "the session is running {MAX_RUNNING_IN_SESSION} operations, which is the limit");
        }
        let thread = Arc::clone(&self.threads).try_acquire_owned();
        let thread = thread
            .map_err(|_| error!(LimitExceeded, "the server is running {MAX_RUNNING} operations, which is the limit"))?;
        let operation = Arc::new(Operation::new(blank, request.tags, is_reattachable));
        if let Admission::Known(known) = session.operations.admit(&operation, matches!(plan, OpType::Command(_)))? {
            return Ok(known);
        }
        let (session, running) = (Arc::clone(session), Arc::clone(&operation));
        tokio::task::spawn_blocking(move || {
            let _thread = thread;
            let request = directions.request(running.cancellation.clone());
            let lowering = Lowering::new(&session, &request, &directions);
            let outcome = with_room(|| caught(|| execute::run(plan, lowering, &running)));
            running.finish(outcome.map_err(|failure| session.status(failure)));
        });
        Ok(operation)
    }
}

/// Runs some work on a thread of its own, with room for a deep plan.
async fn blocking<T: Send + 'static>(
    session: Arc<ClientSession>,
    work: impl FnOnce(&ClientSession) -> Result<T> + Send + 'static,
) -> Reply<T> {
    let work = move || with_room(|| caught(|| work(&session))).map_err(|failure| session.status(failure));
    let outcome = tokio::task::spawn_blocking(work).await.map_err(|_| Status::from(Failure::cancelled()))?;
    outcome.map(Response::new)
}

#[tonic::async_trait]
impl SparkConnectService for Service {
    type ExecutePlanStream = Responses;
    type ReattachExecuteStream = Responses;

    async fn execute_plan(&self, request: Request<proto::ExecutePlanRequest>) -> Reply<Responses> {
        let request = request.into_inner();
        let session = session_of!(self, request)?;
        Ok(Response::new(self.start(&session, request)?.attach(None)?.boxed()))
    }

    async fn reattach_execute(&self, request: Request<proto::ReattachExecuteRequest>) -> Reply<Responses> {
        let request = request.into_inner();
        let operation = session_of!(self, request)?.operations.get(&request.operation_id)?;
        Ok(Response::new(operation.attach(request.last_response_id.as_deref())?.boxed()))
    }

    async fn release_execute(
        &self,
        request: Request<proto::ReleaseExecuteRequest>,
    ) -> Reply<proto::ReleaseExecuteResponse> {
        let request = request.into_inner();
        let session = session_of!(self, request)?;
        // Releases come late and in any order, so the operation may be gone.
        match (required(request.release, "kind of release")?, session.operations.get(&request.operation_id)) {
            (Release::ReleaseUntil(until), Ok(operation)) => operation.release_until(&until.response_id)?,
            (Release::ReleaseUntil(_), Err(_)) => {}
            (Release::ReleaseAll(_), _) => session.operations.remove(&request.operation_id),
        }
        Ok(Response::new(proto::ReleaseExecuteResponse {
            session_id: request.session_id,
            server_side_session_id: session.server_side_id.clone(),
            operation_id: Some(request.operation_id),
        }))
    }

    async fn interrupt(&self, request: Request<proto::InterruptRequest>) -> Reply<proto::InterruptResponse> {
        let request = request.into_inner();
        let session = session_of!(self, request)?;
        let interrupted_ids = session.operations.interrupt(|operation| match &request.interrupt {
            Some(Interrupt::OperationTag(tag)) => operation.tags.contains(tag),
            Some(Interrupt::OperationId(id)) => operation.id() == id,
            None => request.interrupt_type() == InterruptType::All,
        });
        let server_side_session_id = session.server_side_id.clone();
        Ok(Response::new(proto::InterruptResponse {
            session_id: request.session_id,
            server_side_session_id,
            interrupted_ids,
        }))
    }

    async fn analyze_plan(&self, request: Request<proto::AnalyzePlanRequest>) -> Reply<proto::AnalyzePlanResponse> {
        let request = request.into_inner();
        let session = session_of!(self, request)?;
        // Finding the columns of a CSV file runs a job.
        let guard = CancelOnDrop(Cancellation::default());
        let cancellation = guard.0.clone();
        blocking(session, move |session| {
            let directions = Directions::of(request.user_context.as_ref(), session)?;
            let asked = directions.request(cancellation);
            let result =
                analyze::run(required(request.analyze, "question")?, Lowering::new(session, &asked, &directions))?;
            Ok(proto::AnalyzePlanResponse {
                session_id: request.session_id,
                server_side_session_id: session.server_side_id.clone(),
                result: Some(result),
            })
        })
        .await
    }

    async fn config(&self, request: Request<proto::ConfigRequest>) -> Reply<proto::ConfigResponse> {
        let request = request.into_inner();
        blocking(session_of!(self, request)?, move |session| {
            let operation = required(request.operation.and_then(|operation| operation.op_type), "operation")?;
            Ok(proto::ConfigResponse {
                session_id: request.session_id,
                server_side_session_id: session.server_side_id.clone(),
                pairs: config::run(operation, &session.sql)?,
                warnings: Vec::new(),
            })
        })
        .await
    }

    async fn add_artifacts(
        &self,
        request: Request<Streaming<proto::AddArtifactsRequest>>,
    ) -> Reply<proto::AddArtifactsResponse> {
        let mut requests = request.into_inner();
        let mut upload = artifacts::Upload::default();
        let mut response = proto::AddArtifactsResponse::default();
        while let Some(request) = requests.message().await? {
            let session = session_of!(self, request)?;
            response.artifacts.extend(upload.receive(required(request.payload, "artifact")?, &session.artifacts)?);
            response.session_id = request.session_id;
            response.server_side_session_id.clone_from(&session.server_side_id);
        }
        Ok(Response::new(response))
    }

    async fn artifact_status(
        &self,
        request: Request<proto::ArtifactStatusesRequest>,
    ) -> Reply<proto::ArtifactStatusesResponse> {
        let request = request.into_inner();
        let session = session_of!(self, request)?;
        let status = |name: String| {
            let exists = session.artifacts.expect(&name)?;
            Ok((name, proto::artifact_statuses_response::ArtifactStatus { exists }))
        };
        Ok(Response::new(proto::ArtifactStatusesResponse {
            session_id: request.session_id,
            server_side_session_id: session.server_side_id.clone(),
            statuses: request.names.into_iter().map(status).collect::<Result<_, Failure>>()?,
        }))
    }

    async fn release_session(
        &self,
        request: Request<proto::ReleaseSessionRequest>,
    ) -> Reply<proto::ReleaseSessionResponse> {
        let request = request.into_inner();
        let session = self.sessions.release(key_of!(request), request.allow_reconnect);
        let server_side_session_id = session.map(|session| session.server_side_id.clone()).unwrap_or_default();
        Ok(Response::new(proto::ReleaseSessionResponse { session_id: request.session_id, server_side_session_id }))
    }

    async fn fetch_error_details(
        &self,
        request: Request<proto::FetchErrorDetailsRequest>,
    ) -> Reply<proto::FetchErrorDetailsResponse> {
        let request = request.into_inner();
        let session = session_of!(self, request)?;
        let error = session.long_error(&request.error_id).map(|failure| details::Error {
            error_type_hierarchy: failure.exception_classes(),
            message: failure.text(),
            spark_throwable: Some(details::SparkThrowable {
                error_class: failure.class.map(|(class, _)| class.into()),
                sql_state: failure.class.map(|(_, state)| state.into()),
                message_parameters: failure.parameters,
                ..Default::default()
            }),
            ..Default::default()
        });
        Ok(Response::new(proto::FetchErrorDetailsResponse {
            session_id: request.session_id,
            server_side_session_id: session.server_side_id.clone(),
            root_error_idx: error.is_some().then_some(0),
            errors: error.into_iter().collect(),
        }))
    }

    async fn clone_session(&self, _: Request<proto::CloneSessionRequest>) -> Reply<proto::CloneSessionResponse> {
        Err(Failure::unsupported("cloneSession").into())
    }

    async fn get_status(&self, _: Request<proto::GetStatusRequest>) -> Reply<proto::GetStatusResponse> {
        Err(Failure::unsupported("asking for the status of operations").into())
    }
}
