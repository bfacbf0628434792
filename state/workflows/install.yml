      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - name: Install ship
        env:
          SHIP_REPOSITORY: ${{ vars.SHIP_REPOSITORY }}
        run: |
          python -m pip install --quiet pipx
          PIPX_BIN_DIR="$RUNNER_TEMP/bin" python -m pipx install "git+${SHIP_REPOSITORY:?}"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
