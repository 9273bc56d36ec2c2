//! `embed PLUGINS` makes one call. `embed PLUGINS QUESTION` runs the loop, on the model that the
//! `TOOLCELL_` variables name.

use toolcell::Toolbox;
use toolcell::agent::{Agent, RemoteModel};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let toolbox = Toolbox::open(args.next().ok_or("name the plugins folder")?).await?;
    let text = match args.next() {
        None => toolbox.call("calculate", r#"{"expression": "2^100"}"#).await?.text(),
        Some(question) => {
            let model = RemoteModel::from_env().await?;
            Agent::new(toolbox, model).ask(&question).await?.answer
        }
    };
    println!("{text}");
    Ok(())
}
