from juntas.cli import main

raise SystemExit(main())
