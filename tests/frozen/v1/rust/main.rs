//! A program written against the first release. It uses every public item, and never changes.
//!
//! Its arguments are the frozen folder, a scratch folder and a `toolcell` binary. With any other
//! number of arguments, it is the command itself.

use std::collections::HashSet;
use std::error::Error;
use std::fmt::Debug;
use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolcell::agent::{
    Agent, Call, CallResult, Ending, Image, Message, Model, ModelError, Outcome, Progress,
    ProgressFn, Provider, RemoteModel, RemoteModelBuilder, Request, Stop, ToolChoice, Totals, Turn,
    Usage,
};
use toolcell::mcp::{HttpOptions, Metrics, Server};
use toolcell::{
    Activity, Approval, ApprovalRequest, Approver, Arguments, CallInfo, CallOptions, CallReport,
    CancellationToken, Changes, Content, Denial, Effect, ErrorCode, Event, EventSink, Format,
    HttpExchange, LoadError, Network, Output, Pager, Runtime, RuntimeBuilder, Tool, ToolError,
    Toolbox, ToolboxBuilder, async_trait,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const ADD: &str = r#"{"a": 2, "b": 3}"#;
const FAIL: &str = r#"{"on_purpose": true}"#;

fn main() -> Result {
    let args: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [frozen, scratch, binary] = &args[..] else { toolcell::cli::main() };
    tokio::runtime::Runtime::new()?.block_on(async {
        let wasm = std::fs::read(frozen.join("plugins/probe.wasm"))?;
        let runtime = runtime(scratch, binary);
        let builder = || Toolbox::builder().runtime(&runtime).plugin("probe", wasm.clone(), "");
        traits();
        error_codes();
        folders(&wasm, scratch, &runtime).await?;
        tools(builder()).await?;
        results(builder()).await?;
        approval(builder()).await?;
        network(&wasm, &runtime).await?;
        agent(builder()).await?;
        remote_model(builder()).await?;
        server(builder()).await
    })?;
    println!("every item works");
    Ok(())
}

fn runtime(scratch: &Path, binary: &Path) -> Runtime {
    let _: [Runtime; 2] = [Runtime::default(), Runtime::builder().no_cache().build()];
    let builder: RuntimeBuilder = Runtime::builder();
    builder
        .cache(scratch.join("cache"))
        .compile_in_child(binary)
        .compile_timeout(Duration::from_secs(600))
        .max_concurrent(4)
        .max_queued(16)
        .build()
}

/// The traits that each type had.
fn traits() {
    fn shared<T: Send + Sync + Unpin + 'static>() {}
    fn handle<T: Clone + Send + Sync + 'static>() {}
    fn value<T: Clone + Debug + Send + Sync>() {}
    fn data<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync>() {}
    fn copy<T: Copy + Debug>() {}
    fn eq<T: Eq>() {}
    fn default<T: Default>() {}
    fn error<T: Error + Send + Sync + 'static>() {}
    macro_rules! each {
        ($check:ident: $($type:ty),+) => { $($check::<$type>();)+ };
    }
    each!(shared: Agent, Changes, Pager, RemoteModel, RemoteModelBuilder, RuntimeBuilder, Server);
    each!(shared: ToolboxBuilder);
    each!(handle: CallOptions, HttpOptions, Metrics, Network, Runtime, Toolbox);
    each!(value: ApprovalRequest, Arguments, CallReport, ModelError, Outcome, ToolChoice);
    each!(data: Activity, Approval, CallInfo, Content, Denial, Effect, ErrorCode, HttpExchange);
    each!(data: Output, Tool, ToolError);
    each!(data: Call, CallResult, Ending, Image, Message, Stop, Totals, Turn, Usage);
    each!(copy: Approval, Effect, Event<'_>, Format, Progress<'_>, Provider, Request<'_>, Stop);
    each!(copy: Totals, Usage);
    each!(eq: Approval, Content, Effect, Ending, ErrorCode, Format, ModelError, Outcome, Output);
    each!(eq: Provider, Stop, ToolChoice, ToolError, Totals, Usage);
    each!(default: Activity, Call, CallInfo, CallOptions, Ending, HttpOptions, Metrics, Network);
    each!(default: Output, Pager, RemoteModelBuilder, ToolChoice, ToolboxBuilder, Totals, Turn);
    each!(default: Usage);
    each!(error: LoadError, ModelError, ToolError);
}

fn error_codes() {
    let codes = [
        (ErrorCode::UNKNOWN_TOOL, "unknown_tool"),
        (ErrorCode::MALFORMED_ARGUMENTS, "malformed_arguments"),
        (ErrorCode::INVALID_ARGUMENTS, "invalid_arguments"),
        (ErrorCode::PERMISSION_DENIED, "permission_denied"),
        (ErrorCode::APPROVAL_DENIED, "approval_denied"),
        (ErrorCode::RATE_LIMITED, "rate_limited"),
        (ErrorCode::FUEL_EXHAUSTED, "fuel_exhausted"),
        (ErrorCode::MEMORY_EXCEEDED, "memory_exceeded"),
        (ErrorCode::TIMEOUT, "timeout"),
        (ErrorCode::LIMIT_EXCEEDED, "limit_exceeded"),
        (ErrorCode::TOOL_CRASHED, "tool_crashed"),
        (ErrorCode::INVALID_OUTPUT, "invalid_output"),
        (ErrorCode::CANCELLED, "cancelled"),
        (ErrorCode::NOT_CONFIGURED, "not_configured"),
        (ErrorCode::HOST_ERROR, "host_error"),
        (ErrorCode::REPEATED_CALL, "repeated_call"),
        (ErrorCode::TOOL_ERROR, "tool_error"),
    ];
    let mut seen = HashSet::new();
    for (code, text) in codes {
        assert_eq!((code.as_str(), &*code.to_string(), code.is_standard()), (text, text, true));
        assert!(seen.insert(code));
    }
}

async fn folders(wasm: &[u8], scratch: &Path, runtime: &Runtime) -> Result {
    let [plugins, rules, state] = ["plugins", "rules", "kept"].map(|name| scratch.join(name));
    match Toolbox::open(&plugins).await {
        Err(LoadError::Folder { path, cause, .. }) => {
            assert_eq!((&path, cause.kind()), (&plugins, std::io::ErrorKind::NotFound));
        }
        _ => panic!("a missing folder was opened"),
    }
    std::fs::create_dir(&plugins)?;
    std::fs::create_dir(&rules)?;
    assert_eq!(Toolbox::open(&plugins).await?.tools(), []);

    std::fs::write(plugins.join("probe.wasm"), wasm)?;
    std::fs::write(plugins.join("broken.wasm"), "")?;
    std::fs::write(rules.join("probe.toml"), "[state]")?;
    let builder = || Toolbox::builder().runtime(runtime).folder(&plugins).policies(&rules);
    let Err(LoadError::Setting(message)) = builder().only("ad").build().await else {
        panic!("a misspelt name was taken");
    };
    assert!(message.contains("`add`"));

    let builder = builder().state(&state).keep_private(scratch.join("keys")).only("add");
    let toolbox = builder.watch(true).build().await?;
    let warnings: Vec<String> = toolbox.warnings();
    assert!(warnings.len() == 1 && warnings[0].contains("broken.wasm"));
    assert_eq!(toolbox.call("add", ADD).await?.text(), "5");
    assert!(state.join("probe").is_dir());

    let mut changes: Changes = toolbox.changes();
    std::fs::remove_file(plugins.join("probe.wasm"))?;
    toolbox.reload().await;
    assert!(changes.next().await);
    assert_eq!(toolbox.tool("add"), None);
    Ok(())
}

async fn tools(builder: ToolboxBuilder) -> Result {
    let toolbox = builder.build().await?;
    let Tool {
        name,
        own_name,
        plugin,
        description,
        input_schema,
        output_schema,
        argument_rules,
        examples,
        effect,
        read_only,
        uses_network,
        needs_approval,
        ..
    } = toolbox.tool("probe__add").ok_or("there is no `add`")?;
    assert_eq!(
        [name, own_name, plugin, description],
        ["add", "add", "probe", "Adds two integers."]
    );
    let schemas: [Option<Arc<Value>>; 2] = [output_schema, argument_rules];
    assert_eq!((&input_schema["required"], schemas), (&json!(["a", "b"]), [None, None]));
    assert_eq!((examples, effect), (Vec::<Value>::new(), Effect::ReadOnly));
    assert_eq!([read_only, uses_network, needs_approval], [true, false, false]);
    let effects = [Effect::ReadOnly, Effect::Writes, Effect::Destructive];
    assert_eq!(effects.map(Effect::as_str), ["read-only", "writes", "destructive"]);

    let tools: Vec<Tool> = toolbox.tools();
    assert!(tools[0].approximate_tokens() > 10);
    for (format, pointer) in [
        (Format::OpenAiChat, "/0/function/name"),
        (Format::OpenAiResponses, "/0/name"),
        (Format::Anthropic, "/0/name"),
        (Format::Gemini, "/0/functionDeclarations/0/name"),
        (Format::Mcp, "/0/name"),
    ] {
        assert_eq!(format.declare(&tools).pointer(pointer), Some(&json!("add")));
    }
    Ok(())
}

struct Counter(Arc<Mutex<[usize; 2]>>);

impl EventSink for Counter {
    fn record(&self, event: Event<'_>) -> std::io::Result<()> {
        match event {
            Event::CallStarted(_) => self.0.lock().unwrap()[0] += 1,
            Event::CallFinished(_) => self.0.lock().unwrap()[1] += 1,
            _ => {}
        }
        Ok(())
    }
}

async fn results(builder: ToolboxBuilder) -> Result {
    let counts = Arc::<Mutex<[usize; 2]>>::default();
    let builder = builder.events(Counter(counts.clone())).events(|_: Event<'_>| Ok(()));
    let toolbox = builder.approve("fail").build().await?;
    let text = ADD.to_owned();
    let forms: [Arguments; 4] =
        [ADD.into(), (&text).into(), text.clone().into(), json!({"a": 2, "b": 3}).into()];
    for arguments in forms {
        assert_eq!(toolbox.call("add", arguments).await?.text(), "5");
    }
    let cut_off = toolbox.call("add", Arguments::cut_off(ADD)).await.unwrap_err();
    assert_eq!(cut_off.error_code, ErrorCode::MALFORMED_ARGUMENTS);
    let quoted = toolbox.call("add", r#"{"a": "2", "b": 3}"#).await.unwrap_err();
    assert_eq!(quoted.error_code, ErrorCode::INVALID_ARGUMENTS);
    assert_eq!(*counts.lock().unwrap(), [4, 6]);

    let greeting: Output = toolbox.call("greeting", "{}").await?;
    assert_eq!(greeting, Output::from(vec![Content::Json(r#"["你好"]"#.into())]));
    assert_eq!(greeting.json(), Some(json!(["你好"])));
    let picture = Content::Blob { media_type: "image/png".into(), bytes: vec![1, 2, 3] };
    assert_eq!(toolbox.call("picture", "{}").await?.content, [picture]);
    assert_eq!(json!(Output::from(vec![Content::Text("a".into())])), json!([{"text": "a"}]));

    let error: ToolError = toolbox.call("fail", FAIL).await.unwrap_err();
    assert_eq!(
        error.to_json(),
        r#"{"error_code":"out_of_stock","message":"没有","retryable":true}"#
    );
    assert_eq!((&*error.to_string(), error.retryable), ("out_of_stock: 没有", true));
    assert!(!error.error_code.is_standard());

    let cancel = CancellationToken::new();
    cancel.cancel();
    let cancelled = toolbox.call_with("add", ADD, CallOptions::default().cancel(cancel)).await;
    assert_eq!(cancelled.result.unwrap_err().error_code, ErrorCode::CANCELLED);

    let (pager, long) = (Pager::new(Pager::MIN_LIMIT), "x".repeat(300));
    let page = pager.shorten(long.clone());
    let (start, note) = page.split_once("\n[Cut at").ok_or("nothing was cut")?;
    let next = note.split_once(" with ").ok_or("there is no note")?.1.trim_end_matches(']');
    assert_eq!(start.to_owned() + &pager.read(&next.parse()?)?, long);
    assert_eq!(pager.shorten_error(error).message, "没有");
    assert_eq!([&*Pager::tool().name, Pager::TOOL], ["toolcell__read_result"; 2]);
    assert_eq!(Pager::default().shorten("x".repeat(Pager::DEFAULT_LIMIT)).len(), 16_384);
    Ok(())
}

struct Says(Approval);

#[async_trait]
impl Approver for Says {
    async fn approve(&self, request: &ApprovalRequest) -> Approval {
        let ApprovalRequest {
            plugin,
            tool,
            arguments,
            grants,
            plugin_sha256,
            policy_sha256,
            caller,
            ..
        } = request;
        assert_eq!((&**plugin, &**tool, caller.as_deref()), ("probe", "fail", Some("me")));
        assert_eq!((arguments, grants.len()), (&json!(request)["arguments"], 0));
        assert!(plugin_sha256.len() == 64 && policy_sha256.is_some());
        self.0
    }
}

async fn approval(builder: ToolboxBuilder) -> Result {
    let toolbox = builder.approver(Says(Approval::No)).build().await?;
    let options = CallOptions::default().caller("me");
    let refused = toolbox.call_with("fail", FAIL, options.clone()).await;
    assert_eq!((refused.info.approval, refused.started), (Some(Approval::No), false));
    for answer in [Approval::Unavailable, Approval::Yes, Approval::InAdvance, Approval::YesForRun] {
        let report = toolbox.call_with("fail", FAIL, options.clone().approver(Says(answer))).await;
        assert_eq!((report.info.approval, report.started), (Some(answer), answer.is_granted()));
    }
    assert!(toolbox.call_with("fail", FAIL, options).await.started);
    Ok(())
}

/// Answers every request with this JSON.
fn serve(body: Value) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let body = body.to_string();
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close";
    let reply = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            if stream.read(&mut [0; 1024]).is_ok() && stream.write_all(reply.as_bytes()).is_ok() {
                let _ = std::io::copy(&mut stream, &mut std::io::sink());
            }
        }
    });
    Ok(address)
}

async fn network(wasm: &[u8], runtime: &Runtime) -> Result {
    for wrong in [
        Network::default().proxy("nonsense"),
        Network::default().trust("nonsense"),
        Network::default().public_range("nonsense"),
    ] {
        let built = Toolbox::builder().network(wrong).build().await;
        assert!(matches!(built, Err(LoadError::Setting(_))));
    }

    let url = format!("http://shop.test:{}/", serve(json!("tea"))?.port());
    let policy = format!("env.WORD = '${{WORD}}'\n[[http]]\nurl = '{url}'\nprivate = true");
    let loopback = |_: String| async { Ok(vec![IpAddr::from(Ipv4Addr::LOCALHOST)]) };
    let toolbox = Toolbox::builder()
        .runtime(runtime)
        .plugin("probe", wasm, policy)
        .variables(|name| Some(name.to_lowercase()))
        .network(Network::default().resolver(loopback))
        .build()
        .await?;
    let deadline = Instant::now() + Duration::from_secs(600);
    let options = CallOptions::default().id("first").caller("me").deadline(deadline);
    let get = json!({"method": "GET", "url": url});
    let CallReport { info, result, activity, started, elapsed, .. } =
        toolbox.call_with("send", get.clone(), options.clone()).await;
    assert!(result?.text() == r#""tea""# && started && elapsed > Duration::ZERO);

    let CallInfo { id, caller, tool, arguments, plugin, plugin_sha256, policy_sha256, .. } = info;
    assert_eq!((&*id, caller.as_deref(), &*tool, arguments), ("first", Some("me"), "send", get));
    assert!(plugin.as_deref() == Some("probe") && plugin_sha256 != policy_sha256);

    let Activity { fuel, fuel_limit, peak_memory, changed_something, used_files, .. } = activity;
    assert!(0 < fuel && fuel < fuel_limit && peak_memory > 0 && !changed_something && !used_files);
    assert!(activity.files_written.is_empty() && activity.printed.is_empty());
    assert_eq!(activity.detail, None);
    let HttpExchange { method, url: sent, status, error, .. } = &activity.requests[0];
    assert_eq!(
        (&**method, sent.starts_with(&url), *status, error),
        ("GET", true, Some(200), &None)
    );

    let denied = toolbox.call_with("send", json!({"method": "PUT", "url": url}), options).await;
    let Denial { what, remedy, .. } = &denied.activity.denials[0];
    assert!(
        what.contains("PUT") && remedy.as_ref().is_some_and(|lines| lines.contains("[[http]]"))
    );
    Ok(())
}

/// Asks for a picture, and then says what it was told of it.
struct Scripted;

#[async_trait]
impl Model for Scripted {
    async fn respond(
        &self,
        request: Request<'_>,
        progress: &ProgressFn<'_>,
    ) -> std::result::Result<Turn, ModelError> {
        let Request { system, messages, tools, tool_choice, .. } = request;
        assert!(system == Some("Be brief.") && tools.iter().any(|tool| tool.name == "picture"));
        let mut turn = match messages.last() {
            Some(Message::User(text)) if text == "fail" => {
                return Err(ModelError::Failed("as asked".into()));
            }
            Some(Message::User(_)) => {
                assert_eq!(*tool_choice, ToolChoice::Required);
                Turn::new("", vec![Call::new("one", "picture", "{}")])
            }
            Some(Message::Results(results)) => {
                let CallResult { id, name, text, is_error, images, .. } = &results[0];
                let Image { media_type, data, .. } = &images[0];
                progress(Progress::Text("so far"));
                Turn::new(format!("{id} {name} {text} {is_error} {media_type} {data}"), Vec::new())
            }
            _ => return Err(ModelError::Setting("there is nothing to answer".into())),
        };
        (turn.ending, turn.usage) = (Ending::Complete, Usage::new(10, 1));
        (turn.origin, turn.raw) = ("scripted".into(), json!({}));
        Ok(turn)
    }
}

async fn agent(builder: ToolboxBuilder) -> Result {
    let toolbox = builder.build().await?;
    let journal = Arc::new(Mutex::new(Vec::new()));
    let written = journal.clone();
    let mut agent = Agent::new(toolbox.clone(), Scripted)
        .system("Be brief.")
        .tool_choice("required")
        .max_rounds(4)
        .token_budget(40)
        .max_result(1024)
        .search_above(100)
        .journal(move |message| {
            written.lock().unwrap().push(message.clone());
            Ok(())
        });
    agent.refresh_tools();
    assert_eq!(agent.tools(), toolbox.tools());

    let seen = Mutex::new(Vec::new());
    let watch = |progress: Progress<'_>| {
        seen.lock().unwrap().push(match progress {
            Progress::Text(text) => text.to_owned(),
            Progress::Retrying { cause, wait, .. } => format!("{cause} {wait:?}"),
            Progress::Turn(turn) => turn.calls.len().to_string(),
            _ => String::new(),
        });
    };
    let Outcome { answer, stop, .. } =
        agent.ask_with("Draw.", &CancellationToken::new(), &watch).await?;
    assert_eq!(answer, "one picture [image/png, 3 bytes] false image/png AQID");
    assert_eq!(stop, Stop::Answered);
    assert_eq!(*seen.lock().unwrap(), ["1", "so far", "0"]);
    assert_eq!(agent.history(), *journal.lock().unwrap());
    let Message::Assistant(Turn { text, calls, .. }) = &agent.history()[1] else { panic!() };
    let Call { id, name, arguments, .. } = &calls[0];
    assert_eq!([text, id, name, arguments], ["", "one", "picture", "{}"]);

    let Totals { rounds, calls, mut usage, .. } = agent.totals();
    assert_eq!((rounds, calls, usage.total()), (2, 1, 22));
    usage += Usage::new(1, 1);
    assert_eq!((usage.input_tokens, usage.output_tokens, usage.estimated), (21, 3, false));
    assert_eq!(agent.ask("fail").await, Err(ModelError::Failed("as asked".into())));
    assert_eq!(agent.ask("Again.").await?.stop, Stop::Answered);
    assert_eq!(agent.ask("And again.").await?.stop, Stop::TokenBudget);

    let stops = [Stop::MaxRounds, Stop::TokenLimit, Stop::Refused, Stop::Cancelled];
    assert_eq!(json!(stops), json!(["max_rounds", "token_limit", "refused", "cancelled"]));
    let endings = [Ending::TokenLimit, Ending::Refused("a".into()), Ending::Other("b".into())];
    assert_eq!(json!(endings), json!(["token_limit", {"refused": "a"}, {"other": "b"}]));
    assert_eq!(
        ["auto", "none", "add"].map(ToolChoice::from),
        [ToolChoice::Auto, ToolChoice::None, ToolChoice::Tool("add".into())]
    );
    Ok(())
}

async fn remote_model(builder: ToolboxBuilder) -> Result {
    for (provider, name) in [
        (Provider::OpenAiChat, "openai-chat"),
        (Provider::DeepSeek, "deepseek"),
        (Provider::OpenRouter, "openrouter"),
        (Provider::Ollama, "ollama"),
        (Provider::OpenAi, "openai"),
        (Provider::Anthropic, "anthropic"),
        (Provider::Gemini, "gemini"),
    ] {
        assert_eq!((name.parse(), &*provider.to_string()), (Ok(provider), name));
    }
    // The environment is empty.
    let Err(ModelError::Setting(message)) = RemoteModel::from_env().await else { panic!() };
    assert!(message.starts_with("no model provider is set") && message.contains("--provider"));

    let reply = json!({"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]});
    let settings: RemoteModelBuilder = RemoteModel::builder();
    let model = settings
        .provider(Provider::OpenAiChat)
        .base_url(format!("http://{}/v1", serve(reply)?))
        .model("small")
        .key("not-a-key")
        .stream(false)
        .param("temperature", json!(0))
        .max_retries(1)
        .timeout(Duration::from_secs(600))
        .idle_timeout(Duration::from_secs(600))
        .trust("")
        .variables(|_| None)
        .build()
        .await?;
    assert_eq!((model.provider(), model.name()), (Provider::OpenAiChat, "small"));
    assert_eq!(model.to_string(), "small, on openai-chat");
    assert_eq!(Agent::new(builder.build().await?, model).ask("Hi.").await?.answer, "Hello.");
    Ok(())
}

async fn server(builder: ToolboxBuilder) -> Result {
    let metrics = Metrics::default();
    let toolbox = builder.events(metrics.clone()).build().await?;
    let options = HttpOptions::default()
        .token("open")
        .allow_host("tools.test")
        .allow_origin("https://app.test".parse()?)
        .stateless(true)
        .client_timeout(Duration::from_secs(600))
        .drain_timeout(Duration::from_secs(600))
        .metrics(metrics.clone());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let (mut stream, stop) =
        (TcpStream::connect(listener.local_addr()?)?, CancellationToken::new());
    let server = Server::new(toolbox.clone()).max_result(1024);
    let serving = tokio::spawn(server.http(listener, options, stop.clone()));

    let params = json!({"name": "add", "arguments": {"a": 2, "b": 3}});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let head = "POST /mcp HTTP/1.1\r\nhost: tools.test\r\norigin: https://app.test\r\n\
                authorization: Bearer open\r\ncontent-type: application/json\r\n\
                accept: application/json, text/event-stream\r\nconnection: close";
    write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.to_string().len())?;
    assert!(std::io::read_to_string(stream)?.contains(r#""text":"5""#));
    assert!(metrics.render().contains(r#"toolcell_calls_total{tool="add"} 1"#));
    stop.cancel();
    serving.await??;

    // The input is closed, so it ends at once.
    Ok(tokio::spawn(Server::new(toolbox).stdio(CancellationToken::new())).await??)
}
